"""`listen`. Its loop is in listener.py."""
