"""From IMDB or the user's files to splits, labels and ids."""
