name: hateval
