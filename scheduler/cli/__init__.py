"""The command line. Modules here import heavy libraries inside commands, to keep --help quick."""
