"""Whether the answer is unique: other models that do as well, and what all such solutions share."""
