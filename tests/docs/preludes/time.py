from datetime import datetime, timedelta

import dgsim as dg

model = dg.Model("town", dt=timedelta(hours=1), start=datetime(2026, 3, 28), timezone="Europe/Helsinki")
