"""What GDAL reads in a raster and beside it, through rasterio, which is loaded only if there is any."""
