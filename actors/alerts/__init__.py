"""Tells people and programs of trouble, through the targets that the operator defines."""
