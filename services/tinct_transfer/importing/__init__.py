"""Reading of colour maps that other programs wrote: .cube files and Hald images."""
