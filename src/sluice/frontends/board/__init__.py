"""The live view of a repository, in a terminal or a browser. It draws what `views` reads."""
