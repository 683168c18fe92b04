from picture_seeds import write_seeds

write_seeds("raw")
