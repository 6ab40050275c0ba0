"""The run file, and all that writes or checks one."""
