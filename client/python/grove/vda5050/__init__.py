"""grove-vda5050, the master control that puts VDA 5050 vehicles under Grove's trees."""
