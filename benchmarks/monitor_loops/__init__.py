"""Training loops written as people write them, correct and with bugs, which record themselves in a Monitor."""
