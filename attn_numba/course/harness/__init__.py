"""Running a file through a task's cases, in a process of its own."""
