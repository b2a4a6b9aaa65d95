"""One module for each agent client."""
