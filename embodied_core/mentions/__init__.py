"""Finding body-part mentions, and the reasons to exclude one."""
