"""What a user can do, once each. The commands and the APIs are thin fronts on these."""
