from tests.compatibility import surface


def test_nothing_that_was_released_is_gone():
    now = surface.current()
    gone = {place: names - now[place] for place, names in surface.recorded().items()}
    assert {place: names for place, names in gone.items() if names} == {}


def test_the_record_covers_names_arguments_flags_and_keys():
    kept = surface.recorded()
    assert "audit" in kept["evenhand"]
    assert "margin" in kept["evenhand.stats.verdict()"]
    assert "--fail-on" in kept["evenhand audit"]
    assert "impact_ratio" in kept["JSON of audit .tables.rows"]
