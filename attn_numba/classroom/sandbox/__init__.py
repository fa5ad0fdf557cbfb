"""Running a student's file where it can spoil nothing.

The grader (session.py) starts a supervisor for each student, as isolated as this machine allows (isolation.py).
The supervisor (supervisor.py) imports Numba once, and forks a process with limits for each file (attempt.py).
"""
