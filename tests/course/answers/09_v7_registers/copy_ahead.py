BUGS = ("race", "race", "race")
