"""`mine --complete`: the strictest frequent chronicles that candidate intervals can build."""
