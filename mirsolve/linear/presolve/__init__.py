"""From a problem and its objective to the one form that methods see, and back."""
