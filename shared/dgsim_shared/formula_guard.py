"""Which text gets an apostrophe in front in a CSV file, so that no spreadsheet runs it as a formula."""

GUARDED = r"'*(?:[ \t\n\f\r]*[=+\-@]|[\t\r])"
"""How such text begins. What merely looks guarded is guarded too, so that a reader can take one apostrophe off."""
