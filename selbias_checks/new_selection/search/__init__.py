"""The simplest regions that hold the missing rows. Nothing here knows where the reference came from."""
