"""What every algorithm stands on: the input gate, devices, memory, threads and progress."""
