BUGS = ("race", "race", "uninitialised-read")
