"""Where the data lie. The solver and the group tests see only time × location."""
