"""What a plugin author builds on: Method, Stage, Dataset, Images and Workspace."""
