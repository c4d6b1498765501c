"""The standard codes that the objects use, from DICOM PS3.16. A test holds them to pydicom's copy of it."""

from typing import NamedTuple


class Code(NamedTuple):
    value: str
    scheme: str
    meaning: str


# Anatomy
ANATOMICAL_STRUCTURE = Code("91723000", "SCT", "Anatomical Structure")
ABNORMAL_STRUCTURE = Code("49755003", "SCT", "Morphologically Abnormal Structure")
CHEST = Code("816094009", "SCT", "Chest")
HEART = Code("80891009", "SCT", "Heart")
LEFT_VENTRICLE = Code("87878005", "SCT", "Left ventricle")
MYOCARDIUM = Code("49848007", "SCT", "Left Ventricle Myocardium")
APEX = Code("128564006", "SCT", "Apex of left ventricle")
RIGHT_VENTRICLE = Code("53085002", "SCT", "Right ventricle")
LEFT_ATRIUM = Code("82471001", "SCT", "Left atrium")
RIGHT_ATRIUM = Code("73829009", "SCT", "Right atrium")
AORTA = Code("15825003", "SCT", "Aorta")
PULMONARY_ARTERY = Code("81040000", "SCT", "Pulmonary artery")
AORTIC_VALVE = Code("34202007", "SCT", "Aortic Valve")
AORTIC_ANNULUS = Code("77583004", "SCT", "Aortic Valve Ring")
MITRAL_ANNULUS = Code("65197004", "SCT", "Mitral Annulus")
SCAR = Code("12402003", "SCT", "Scar tissue")

# Measurements
LV_EDV = Code("8821-1", "LN", "Left Ventricular ED Volume")
LV_ESV = Code("8823-7", "LN", "Left Ventricular ES Volume")
LV_EF_BY_CT = Code("8810-4", "LN", "Left ventricular ejection fraction by CT")
LV_EF_BY_MR = Code("8811-2", "LN", "Left ventricular ejection fraction by MR")
RV_EDV = Code("8822-9", "LN", "Right Ventricular ED Volume")
RV_ESV = Code("8824-5", "LN", "Right Ventricular ES Volume")
RV_EF_BY_MR = Code("8818-7", "LN", "Right ventricular ejection fraction by MR")
STROKE_VOLUME = Code("90096001", "SCT", "Stroke Volume")
STROKE_INDEX = Code("277381004", "SCT", "Stroke Index")
RV_STROKE_VOLUME = Code("429483009", "SCT", "RV Stroke Volume")
RV_STROKE_INDEX = Code("429619008", "SCT", "RV Stroke Index")
CARDIAC_OUTPUT = Code("82799009", "SCT", "Cardiac Output")
CARDIAC_INDEX = Code("54993008", "SCT", "Cardiac Index")
WALL_MASS = Code("122447", "DCM", "Wall Mass")
PEAK_EJECTION_RATE = Code("122616", "DCM", "Peak Ejection Rate")
PEAK_FILLING_RATE = Code("122618", "DCM", "Peak Filling Rate")
AREA = Code("42798000", "SCT", "Area")
PERIMETER = Code("131191004", "SCT", "Perimeter")
VOLUME = Code("118565006", "SCT", "Volume")
NO_UNITS = Code("1", "UCUM", "no units")

# How a result was made
CARDIAC_CT = Code("241547009", "SCT", "Cardiac CT")
CARDIAC_MRI = Code("241620005", "SCT", "Cardiac MRI")
ECHOCARDIOGRAPHY = Code("40701008", "SCT", "Echocardiography")
ARTIFICIAL_INTELLIGENCE = Code("123110", "DCM", "Artificial Intelligence")
CLUSTER_ANALYSIS = Code("123107", "DCM", "Cluster Analysis")
DEFORMABLE_MODELS = Code("123111", "DCM", "Deformable Models")
MANUAL_PROCESSING = Code("123109", "DCM", "Manual Processing")
SEGMENTATION = Code("113076", "DCM", "Segmentation")
SOURCE_FOR_PROCESSING = Code("121322", "DCM", "Source image for image processing operation")

# The parts of a measurement report
MEASUREMENT_REPORT = Code("126000", "DCM", "Imaging Measurement Report")
LANGUAGE = Code("121049", "DCM", "Language of Content Item and Descendants")
ENGLISH = Code("en-US", "RFC5646", "English (United States)")
OBSERVER_TYPE = Code("121005", "DCM", "Observer Type")
DEVICE = Code("121007", "DCM", "Device")
DEVICE_UID = Code("121012", "DCM", "Device Observer UID")
DEVICE_NAME = Code("121013", "DCM", "Device Observer Name")
PROCEDURE = Code("121058", "DCM", "Procedure reported")
MEASUREMENTS = Code("126010", "DCM", "Imaging Measurements")
MEASUREMENT_GROUP = Code("125007", "DCM", "Measurement Group")
TRACKING_IDENTIFIER = Code("112039", "DCM", "Tracking Identifier")
TRACKING_UID = Code("112040", "DCM", "Tracking Unique Identifier")
ALGORITHM_NAME = Code("111001", "DCM", "Algorithm Name")
ALGORITHM_VERSION = Code("111003", "DCM", "Algorithm Version")
ALGORITHM_PARAMETERS = Code("111002", "DCM", "Algorithm Parameters")
FINDING = Code("121071", "DCM", "Finding")
FINDING_CATEGORY = Code("276214006", "SCT", "Finding category")
FINDING_SITE = Code("363698007", "SCT", "Finding Site")
REFERENCED_SEGMENT = Code("121191", "DCM", "Referenced Segment")
SOURCE_FOR_SEGMENTATION = Code("121233", "DCM", "Source image for segmentation")
SOURCE_OF_MEASUREMENT = Code("121112", "DCM", "Source of Measurement")
QUALITATIVE_EVALUATIONS = Code("C0034375", "UMLS", "Qualitative Evaluations")
COMMENT = Code("121106", "DCM", "Comment")
YES = Code("373066001", "SCT", "Yes")
NO = Code("373067005", "SCT", "No")
