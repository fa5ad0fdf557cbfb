"""What the lessons' exercises share. Notebooks and instructors' files import these modules by name."""
