"""From a detector's candidate to a finding: its printed rule, its status and its picture."""
