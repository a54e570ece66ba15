"""The likelihood of labels whose links are unknown, whatever the model."""
