"""What is stored with a run and sent between services: plain data, part of the run-file format."""
