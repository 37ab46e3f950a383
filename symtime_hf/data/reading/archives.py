"""The text formats of the research archives: Monash `.tsf` and UEA/UCR `.ts`."""

import re

import numpy as np
import pandas as pd

from symtime_hf.data.frames import count_from, count_within

_PAIR = re.compile(r"\(([^()]*),([^(),]*)\)")


def read_tsf(text: str) -> pd.DataFrame:
    """A long table of the series' attributes, `timestamp` (or `step`) and `value`. A stated horizon is in `attrs`."""
    header, lines = _sections(text)
    attributes = [value.split() for key, value in header if key == "attribute"]
    settings = dict(header)
    rows, series = [], []
    for number, line in lines:
        *fields, values = line.split(":")
        if len(fields) != len(attributes):
            raise ValueError(f"line {number} has {len(fields)} attributes, and the header declares {len(attributes)}")
        rows.append(fields)
        series.append(_values(values.split(","), number))
    lengths = np.array([len(values) for values in series])
    table = pd.DataFrame(rows, columns=[attribute[0] for attribute in attributes])
    dates = [attribute[0] for attribute in attributes if attribute[-1] == "date"]
    ids = table.drop(columns=dates)
    if ids.columns.empty or ids.duplicated().any():
        ids.insert(0, "series_id" if "series_name" in ids else "series_name", [f"T{n + 1}" for n in ids.index])
    frame = ids.astype("category").take(ids.index.repeat(lengths)).reset_index(drop=True)
    if ids.shape[1] > 1:
        frame.attrs["id_column"] = list(ids)
    if dates and "frequency" in settings:
        first = pd.to_datetime(pd.Index(table[dates[0]]), format="%Y-%m-%d %H-%M-%S")
        frame["timestamp"] = count_from(first, lengths, settings["frequency"])
    else:
        frame["step"] = count_within(lengths)
    frame["value"] = np.concatenate(series)
    if "horizon" in settings:
        frame.attrs["horizon"] = int(settings["horizon"])
    return frame


def read_ts(text: str) -> pd.DataFrame:
    """A long table of `case`, `step` (or `timestamp`), one column for each channel, and `label` if there are labels."""
    header, lines = _sections(text)
    switches = {key for key, value in header if value.lower().startswith("true")}
    labelled = bool(switches & {"classlabel", "targetlabel"})
    cases: list[np.ndarray] = []
    stamps: list[str] = []
    labels = []
    for number, line in lines:
        fields = re.split(r":(?![^()]*\))", line) if "timestamps" in switches else line.split(":")
        if labelled:
            labels.append(fields.pop().strip())
        if not fields or (cases and len(fields) != cases[0].shape[1]):
            raise ValueError(
                f"line {number} has {len(fields)} channels; every case needs the same number, at least one"
            )
        if "timestamps" in switches:
            pairs = [_PAIR.findall(field) for field in fields]
            channels = [pd.Series(_values([v for _, v in p], number), [t.strip() for t, _ in p]) for p in pairs]
            case = pd.concat(channels, axis=1, sort=False)
            stamps.extend(case.index)
            cases.append(case.to_numpy())
        else:
            arrays = [_values(field.split(","), number) for field in fields]
            cases.append(np.full((max(map(len, arrays)), len(arrays)), np.nan))
            for channel, values in enumerate(arrays):
                cases[-1][: len(values), channel] = values
    frame = cases_to_frame(cases, labels)
    if "targetlabel" in switches:
        targets = [_values([label], number)[0] for label, (number, _) in zip(labels, lines, strict=True)]
        frame["label"] = np.array(targets)[frame["case"]]
        frame.attrs["label_column"] = "label"
    return frame.rename(columns={"step": "timestamp"}).assign(timestamp=stamps) if stamps else frame


def read_ucr(table: pd.DataFrame) -> pd.DataFrame:
    """A UCR table, with a label and then one case in each row, in the form of `read_ts`."""
    rows = table.iloc[:, 1:].to_numpy(np.float64)
    lengths = rows.shape[1] - np.argmax(~np.isnan(rows[:, ::-1]), axis=1)  # shorter cases are padded with NaN
    labels = [str(label).removesuffix(".0") for label in table.iloc[:, 0]]
    return cases_to_frame([row[:length, None] for row, length in zip(rows, lengths, strict=True)], labels)


def cases_to_frame(cases: list[np.ndarray], labels: list[str]) -> pd.DataFrame:
    lengths = np.array([len(case) for case in cases])
    width = cases[0].shape[1]
    names = ["value"] if width == 1 else [f"channel_{number + 1}" for number in range(width)]
    frame = pd.DataFrame(np.concatenate(cases), columns=names)
    frame.insert(0, "case", np.repeat(np.arange(len(cases)), lengths))
    frame.insert(1, "step", count_within(lengths))
    return frame.assign(label=pd.Categorical(labels).repeat(lengths)) if labels else frame


def _sections(text: str) -> tuple[list[tuple[str, str]], list[tuple[int, str]]]:
    """The `@key value` lines before `@data`, and the numbered lines after it."""
    header, lines, in_data = [], [], False
    for number, line in enumerate(map(str.strip, re.split(r"\r\n?|\n", text.removeprefix("\ufeff"))), 1):
        if not line or line[0] in "#%":
            continue
        if in_data:
            lines.append((number, line))
        elif match := re.match(r"@(\w+)\s*(.*)", line):
            header.append((match[1].lower(), match[2]))
            in_data = match[1].lower() == "data"
    if not lines:
        raise ValueError("it has no series after a line that says @data")
    return header, lines


def _values(cells: list[str], line: int) -> np.ndarray:
    try:
        return np.array(["nan" if "?" in cell else cell for cell in cells], dtype=np.float64)
    except ValueError as error:
        raise ValueError(f"line {line} must hold numbers, with ? for a missing one: {error}") from None
