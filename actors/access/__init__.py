"""Who may do what, and who changed it: tokens, grants, limits and the audit trail."""
