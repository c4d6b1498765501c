"""Late-enhancement MRI: myocardium and scar."""
