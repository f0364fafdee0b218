import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.data.taxa import DEBRIS, NAMELESS, Taxon, parse_taxon
from harness.data.taxonomy import Taxonomy

SPELLINGS = {
    ("Baetis rhodani", "species"): [
        *("baetis_rhodani", "BAETIS RHODANI", "Baetis Rhodani", "Baetis\xa0 rhodani."),
        *("Baetis rhodani (Pictet, 1843)", "Baetis rhodani Pictet", "Baetis rhodani (L.)"),
        *("Baetis (Rhodobaetis) rhodani (Pictet 1843)", "Baetis rhodani de Geer, 1773"),
        *("Baetis rhodani Thomas & Sowa, 1970", "Baetis rhodani Ďurica, 1999"),
    ],
    ("Baetis", ""): [
        *("Baetis sp.", "baetis spp", "Baetis_sp", "Baetis Leach, 1815", "Baetis sp. Leach, 1815"),
        *("Baetis van der Weele, 1909", "Baetis<Baetidae", "Baetis indet."),
    ],
    ("Baetidae", "family"): ["Baetidae Gen. sp.", "Unknown Baetidae", "unidentified_baetidae"],
    ("Baetis sp. 1", ""): ["Baetis sp.1", "Baetis sp1", "baetis_sp_1"],
    ("Nemoura cinerea selene", "subspecies"): ["Nemoura cinerea ssp. selene Consiglio, 1959"],
}


@pytest.mark.parametrize(
    ("text", "meant"), [(text, meant) for meant, own in SPELLINGS.items() for text in own]
)
def test_a_taxon_has_many_spellings(text, meant):
    taxon = parse_taxon(text)
    assert (taxon.name, taxon.rank, taxon.stage, taxon.qualifier) == (*meant, "", "")


@pytest.mark.parametrize(
    ("text", "name", "stage", "qualifier"),
    [
        ("Elmis larvae", "Elmis", "larva", ""),
        ("Elmis (adult)", "Elmis", "adult", ""),
        ("Elmis sp. Lv.", "Elmis", "larva", ""),
        ("pupa<Simulium", "Simulium", "pupa", ""),
        ("Elmis aenea (Müller, 1806) Ad.", "Elmis aenea", "adult", ""),
        ("Baetis cf rhodani nymph", "Baetis rhodani", "nymph", "cf. rhodani"),
        ("Baetis sp. near rhodani", "Baetis rhodani", "", "nr. rhodani"),
        ("aff. Baetis", "Baetis", "", "aff. Baetis"),
        ("Baetis rhodani?", "Baetis rhodani", "", "?"),
        ("Baetis rhodani-gr.", "Baetis rhodani", "", "group"),
        ("Leuctra ?fusca", "Leuctra fusca", "", "?"),
        ("Thienemannimyia gr. spp.", "Thienemannimyia", "", "group"),
        ("Elmis (L)", "Elmis", "larva", ""),
        ("Baetis early instar", "Baetis", "juvenile", ""),
        ("Gammarus pulex male (damaged)", "Gammarus pulex", "", ""),
        ("Baetis or Cloeon", "Baetis/Cloeon", "", ""),
        ("Isoperla affinis", "Isoperla affinis", "", ""),
        ("Aedes detritus", "Aedes detritus", "", ""),
    ],
)
def test_a_stage_and_a_qualifier_are_no_part_of_the_name(text, name, stage, qualifier):
    taxon = parse_taxon(text)
    assert (taxon.name, taxon.stage, taxon.qualifier) == (name, stage, qualifier)
    assert parse_taxon(str(taxon)).wording == taxon.wording


def test_what_is_no_animal_or_has_no_name_is_no_taxon():
    debris = "Detritus", "plant debris", "Baetis exuviae", "dark<detritus", "empty case"
    nameless = "Unknown", "unknown larva", "Cannot tell", "other", "N/A"
    assert [*map(parse_taxon, debris), *map(parse_taxon, nameless)] == [DEBRIS] * 5 + [NAMELESS] * 5


def test_names_that_only_look_alike_stay_apart():
    names = [
        *("Baetis", "Baetis sp. 1", "Baetis sp. 2", "Baetis sp. A", "Baetis 2010", "Baetis niger"),
        *("Baetis (Rhodobaetis)", "Baetis (Nigrobaetis)", "Baetis niger Type A", "Baetis/Cloeon"),
        *(
            "Ephemeroptera",
            "Ephemeroptera_Baetidae",
            "Ephemeroptera Baetidae Cloeon",
            "1 12",
            "11 2",
        ),
    ]
    assert len(set(map(parse_taxon, names))) == len(names)
    assert all(Taxon("Baetis") in parse_taxon(name).ancestors for name in names[1:9])


@given(
    st.lists(st.sampled_from([*"()<?.,_- ", "sp", "cf", "larva", "Baetis", "niger", "1843", "de"]))
)
def test_any_text_is_a_taxon(parts):
    taxon = Taxonomy({"Baetis": {"family": "Baetidae"}})["".join(parts)]
    assert taxon.name and taxon not in taxon.ancestors


def test_a_taxon_has_its_rank_and_its_parents_however_it_is_typed():
    above = {"genus": "Baetis", "family": "Baetidae", "order": "Ephemeroptera"}
    taxa = Taxonomy({"rho": {"species": "rhodani", **above}, "Ephemeroptera": {"class": "Insecta"}})
    assert taxa["rho"] == taxa["baetis_rhodani"] == Taxon("Baetis rhodani")
    assert taxa["rho"].lineage == {"species": "Baetis rhodani", **above, "class": "Insecta"}
    assert (taxa["Baetis sp."].rank, taxa["Baetis sp."].parent.name) == ("genus", "Baetidae")
    assert taxa["Baetis niger"].ancestors == [Taxon(name) for name in (*above.values(), "Insecta")]
    assert taxa["Baetis rhodani tauricus"].parent == taxa["rho"]


def test_a_code_stands_for_its_genus_unless_another_code_shares_that():
    genera = {"cal": "Calineuria", "Calineuria": "Calineuria", "is1": "Isoperla", "is2": "Isoperla"}
    taxa = Taxonomy({label: {"genus": genus} for label, genus in genera.items()})
    assert [taxa[label].name for label in genera] == ["Calineuria", "Calineuria", "is1", "is2"]
    assert taxa["is1"].parent == Taxon("Isoperla")


def test_a_name_that_fills_the_ranks_below_it_has_only_its_own():
    ranks = "class", "order", "family", "genus", "species"
    taxon = Taxonomy({"worm": dict.fromkeys(ranks, "Oligochaeta") | {"species": "sp."}})["worm"]
    assert taxon.lineage == {"class": "Oligochaeta"}


def test_traits_go_by_stage_and_are_inherited():
    entries = {
        "Elmis larva": {"family": "Elmidae", "tolerance": "3"},
        "Elmis adult": {"family": "Elmidae", "tolerance": "5"},
        "Elmidae": {"tolerance": "4", "non-target": "true"},
        "Limnius": {"family": "Elmidae", "tolerance": "0", "non-target": "false"},
    }
    taxa = map(
        Taxonomy(entries).__getitem__, ["Elmis aenea larva", "Elmis adult", "Elmis", "Limnius"]
    )
    assert [(t.tolerance, t.is_target) for t in taxa] == [(3, 0), (5, 0), (4, 0), (0, 1)]


def test_a_newer_taxonomy_adds_to_a_models_and_overrules_it():
    old = Taxonomy(
        {"cal": {"genus": "Calineuria", "family": "Old", "order": "Plecoptera"}}, ["cal"]
    )
    new = old.updated({"Calineuria": {"family": "Perlidae", "tolerance": "2"}})["cal"]
    assert new.lineage == {"genus": "Calineuria", "family": "Perlidae", "order": "Plecoptera"}
    assert new.tolerance == 2
    assert old.updated({"cal": {"genus": "Acroneuria"}})["cal"].name == "Acroneuria"


def test_an_entry_for_a_stage_a_group_or_the_unidentified_says_nothing_of_the_others():
    entries = {
        "Simulium": {"order": "Diptera", "tolerance": "6"},
        "Diptera adult": {"non-target": "true"},
        "Unidentified Diptera": {"non-target": "true", "tolerance": "9"},
        "Simulium ornatum group": {"tolerance": "2", "name": "Simulium"},
        "Other worms": {"class": "Clitellata"},
        "Other mites": {"order": "Trombidiformes"},
    }
    taxa = Taxonomy(entries)
    names = (
        "Simulium larva",
        "Simulium adult",
        "Diptera",
        "Simulium ornatum",
        "Simulium ornatum gr.",
    )
    assert [(taxa[name].name, taxa[name].tolerance, taxa[name].is_target) for name in names] == [
        ("Simulium", 6, True),
        ("Simulium", 6, False),
        ("Diptera", 9, False),
        ("Simulium ornatum", 6, True),
        ("Simulium", 2, True),
    ]
    assert [taxa[n].name for n in ("other worms", "other")] == ["Clitellata", "unknown"]


NAMES = st.sampled_from(["Baetis", "Baetis niger", "Baetis sp. 1", "Baetidae", "Acari", "a/b", ""])
ENTRIES = st.dictionaries(st.sampled_from(["species", "genus", "family", "order", "name"]), NAMES)


@given(st.dictionaries(NAMES.filter(bool), ENTRIES))
def test_however_rows_contradict_each_other_no_taxon_lies_below_itself(entries):
    taxa = Taxonomy(entries)
    for taxon in map(taxa.__getitem__, taxa.names):
        assert len({taxon, *taxon.ancestors}) == 1 + len(taxon.ancestors)


def test_short_words_are_codes_and_no_scientific_names():
    names = "cal", "BAE_RHO", "Elm_aen", "Ips typographus", "Ips spp", "baetis"
    assert [parse_taxon(name).is_formal for name in names] == [False] * 3 + [True] * 3
