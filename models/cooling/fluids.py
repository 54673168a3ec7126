"""Fluid properties, held constant. They are CoolProp's."""

# 25 % propylene glycol at 40 °C. It stands for the facility's water too.
COOLANT_KG_M3 = 1014.0
COOLANT_J_KG_K = 3962.0
COOLANT_J_L_K = COOLANT_KG_M3 * COOLANT_J_KG_K / 1e3
W_K_PER_L_MIN = COOLANT_J_L_K / 60

AIR_J_M3_K = 1172.0  # at 30 °C and sea level
EVAPORATION_J_KG = 2.44e6  # at 25 °C
