"""The names and forms of files. Any stage may use these."""
