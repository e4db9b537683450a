"""From IMDB or the user's files to parts, labels and ids."""
