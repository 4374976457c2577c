"""A trained model that answers by name, and how it is made and kept."""
