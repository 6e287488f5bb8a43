"""What changes in a text by itself: known patterns, clocks, learnt masks, order and rotation."""
