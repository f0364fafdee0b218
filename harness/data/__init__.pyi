from .common_protocols import COMMON_PROTOCOLS as COMMON_PROTOCOLS
from .finding import own_name as own_name
from .imaging.reading import read_image as read_image
from .listing import class_folder_samples as class_folder_samples
from .listing import image_files as image_files
from .listing import list_specimens as list_specimens
from .listing import paths_named as paths_named
