"""Planning, the barrier and run control. It handles metadata and never an agent."""
