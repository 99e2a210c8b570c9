"""What stands between significant evidence and a failed table."""
