"""What a weather file's columns are, by their names. Of several, one must say that it is meant."""

import re
import unicodedata
from functools import lru_cache

Row = list[str]
MEASURES = ("dry", "wet", "dew", "humidity", "pressure")
TIMES = ("date", "time", "hour", "seconds")
# Matched against a name in lower case, with single spaces between its words. The first role wins.
_ROLES = {
    "unit": r"(temp\w* )?units?$",
    "other": r".*\b(source|uncert\w*|flag|quality|soil|ground|sky|apparent|feels|min|max|sea|units"
    r"|zone|timezone|minimum|maximum|tempmin|tempmax|msl|slp|sealevel\w*|tendency|change"
    r"|chill|index|departure|depression|skin|radiant|potential|attributes|code"
    r"|relative pressure|\w*globe\w*|wbgt\w*|natural wet ?bulb)\b",
    "wet": r".*(wet ?bulb|feuchtkugel|bulbo humedo)|(t ?)?wb\b|t ?wet|temp wet",
    "dew": r".*(dew|taupunkt|rosee|rocio|rugiada|dauwpunt)|dwp[cft]|d2m|td\b",
    "humidity": r"(?!.*(ratio|specific|absolut))"
    r"(.*(rel(ative)? ?hum|\brh\b|rhum|relh|humidit|feuchte?|humedad|umidit))",
    "pressure": r"(?!.*(vapou?r|present))(.*pres|.*luftdruck)",
    "dry": r".*(dry ?bulb|temp(?!s\b|o\b))|(t ?)?db\b|t ?(air|dry|2m|amb|out)|tmp[cf]|oat\b"
    r"|t( [cfk])?$",
    "seconds": r"(elapsed |time )?(s|secs?|seconds)$",
    "hour": r"(elapsed |time )?(h|hr|hours?|stunde)( of year)?$",
    "date": r"(local )?(date|time ?stamp|valid\b|datum|zeitstempel|fecha|horodat)",
    "time": r"(local )?(time|(uhr)?zeit|heure|hora\b)",
    "year": r"(year|yr|jahr)$",
    "month": r"(month|mo|monat)$",
    "day": r"(day|dy|tag)$",
    "minute": r"minute$",
    "station": r"(station|stations|stn|site|location|city|sensor|wban)( ?(id|name|code|number))?$"
    r"|(name|lat|latitude|lon|longitude)$",
    "elevation": r"(elev|elevation|altitude)( m| ft)?$",
}
_NOT_OUTDOORS = re.compile(
    r"\b(inside|indoors?|interior|room|supply|return|inlet|outlet|water|coolant|module|panel|cell"
    r"|cpu|gpu|battery|logger|road|setpoint|surface(?! air))\b|innen|raum|interieur|\btempin"
    r"|\bin\b(?! (deg|[cfk]\b|celsius|fahrenheit|kelvin|percent))"
)
# Best first. Each narrows the choice, where any column has it.
_MEANT = (
    r"\b(out|outside|outdoors?|exterior|external|oat)\b|aussen|exterieur",
    r"^(?!.*\b(daily|monthly)\b)",
    r"dry",
    r"\b(air|amb|ambient|2 ?m|t2m|station)\b|luft",
)


@lru_cache(4096)
def plain(name: str) -> str:
    """'Dew PointF' gives 'dew point f'."""
    name = name[:200].replace("℃", " c").replace("℉", " f").replace("º", " ")
    name = re.sub(r"(?<=[a-z])(?=[A-Z][a-z]|[CFK]\b)", " ", name)
    name = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name.casefold()))
    name = " ".join(re.findall(r"[a-z0-9]+", name))
    return re.sub(r"(temp|temperature|tempin|point|dewpt|bulb|deg)([cfk])\b", r"\1 \2", name)


@lru_cache(4096)
def role_of(name: str) -> str:
    return next((role for role, each in _ROLES.items() if re.match(each, plain(name))), "other")


def is_header(row: Row) -> bool:
    found = set(map(role_of, row[:1000]))
    return "dry" in found and not found.isdisjoint(TIMES)


def is_outdoors(name: str) -> bool:
    """Whether it may be."""
    return not _NOT_OUTDOORS.search(plain(name))


def says_outdoors(name: str) -> bool:
    return any(re.search(_MEANT[at], plain(name)) for at in (0, 2, 3))


def most_meant(header: Row, places: list[int]) -> list[int]:
    for pattern in _MEANT:
        places = [at for at in places if re.search(pattern, plain(header[at]))] or places
    return places
