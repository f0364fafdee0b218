"""What lies in a folder: photographs, masks, links, and the files that are passed over."""
