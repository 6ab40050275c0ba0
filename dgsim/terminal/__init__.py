"""What is printed for people: progress, reports of runs, and profiles."""
