"""The copy of a fabric, and edits that leave the rest of each file as it was."""
