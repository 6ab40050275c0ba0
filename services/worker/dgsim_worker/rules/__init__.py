"""Makes a user's behaviours and handlers ready to call, compiled or interpreted."""
