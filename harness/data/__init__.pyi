from .finding import own_name as own_name
from .imaging.reading import read_image as read_image
