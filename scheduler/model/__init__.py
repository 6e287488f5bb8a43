"""The mathematics: closed forms, rate estimates and allocation."""
