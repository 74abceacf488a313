"""The commit log that several servers share. `member.py` has the protocol and its rules."""
