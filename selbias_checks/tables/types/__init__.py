"""What each column holds and what it is for, decided once for frames, files and databases."""
