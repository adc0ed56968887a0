"""Schemas for one field of a custom resource, each with values that the API server takes and values that it refuses."""

from typing import NamedTuple


class Case(NamedTuple):
    schema: dict
    taken: list
    refused: list


TEXT = {"type": "string", "maxLength": 80}
INT = {"type": "integer"}
INT_OR_TEXT = {"x-kubernetes-int-or-string": True, "anyOf": [{"type": "integer"}, {"type": "string"}]}


def mapping(more=None, **properties):
    return {"type": "object", "properties": properties, **(more or {})}


def listing(items, **more):
    return {"type": "array", "maxItems": 8, "items": items, **more}


def map_of(values, **more):
    return {"type": "object", "maxProperties": 8, "additionalProperties": values, **more}


def set_of(items):
    return listing(items) | {"x-kubernetes-list-type": "set"}


def keyed(items, *keys):
    return listing(items) | {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": list(keys)}


def ruled(schema, rule, **more):
    return schema | {"x-kubernetes-validations": [{"rule": rule, **more}]}


def rule(schema, text, taken, refused):
    return Case(ruled(schema, text), taken, refused)


def formatted(name, taken, refused):
    return Case({"type": "string", "format": name}, taken, refused)


def crd(schema, **version):
    version |= {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    names = {"kind": "Pool", "plural": "pools"}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "pools.acme.example.com"},
        "spec": {"group": "acme.example.com", "scope": "Namespaced", "names": names, "versions": [version]},
    }


def pool(spec):
    return {"apiVersion": "acme.example.com/v1", "kind": "Pool", "metadata": {"name": "p"}, "spec": spec}


PORT = mapping({"required": ["port"]}, port=INT, protocol=TEXT | {"default": "TCP"})
PAIR = mapping(a=INT, b=INT)
A_OR_B = [{"required": ["a"]}, {"required": ["b"]}]
EMBEDDED = {"type": "object", "x-kubernetes-embedded-resource": True, "x-kubernetes-preserve-unknown-fields": True}
MAP = {"apiVersion": "v1", "kind": "ConfigMap"}
UUID = "123e4567-e89b-42d3-a456-426614174000"

CASES = {
    "set": Case(set_of(TEXT), [["a", "A"], []], [["a", "b", "a"]]),
    "setOfNumbers": Case(set_of(INT), [[1, 2]], [[1, 1]]),
    "setOfMappings": Case(
        set_of(PAIR | {"x-kubernetes-map-type": "atomic"}),
        [[{"a": 1}, {"b": 1}]],
        [[{"a": 1, "b": 2}, {"b": 2, "a": 1}]],
    ),
    "plainList": Case(listing(TEXT), [["a", "a"]], [[None]]),
    "keys": Case(
        keyed(PORT, "port", "protocol"),
        [[{"port": 1}, {"port": 1, "protocol": "UDP"}]],
        [[{"port": 1}, {"port": 1}], [{"port": 1}, {"port": 1, "protocol": "TCP"}], [{}]],
    ),
    "oneOf": Case(PAIR | {"oneOf": A_OR_B}, [{"a": 1}, {"a": None, "b": 0}], [{}, {"a": 1, "b": 1}]),
    "oneOfDefault": Case(mapping({"oneOf": A_OR_B}, a=INT | {"default": 1}, b=INT), [{}], [{"b": 1}]),
    "anyOf": Case(PAIR | {"anyOf": A_OR_B}, [{"a": 1, "b": 1}], [{}]),
    "anyFormat": Case(TEXT | {"anyOf": [{"format": "ipv4"}, {"format": "ipv6"}]}, ["1.2.3.4", "::1"], ["a"]),
    "allOf": Case(INT | {"allOf": [{"minimum": 1}, {"maximum": 3}]}, [1, 3], [0, 4]),
    "not": Case(TEXT | {"not": {"enum": ["root"]}}, ["user"], ["root"]),
    "notBoth": Case(PAIR | {"not": {"required": ["a", "b"]}}, [{"a": 1}], [{"a": 1, "b": 1}]),
    "deepBranch": Case(
        mapping({"anyOf": [{"properties": {"a": {"items": {"pattern": "^x"}, "minItems": 1}}}]}, a=listing(TEXT)),
        [{}, {"a": ["x"]}],
        [{"a": []}, {"a": ["x", "y"]}],
    ),
    "counts": Case(map_of(INT, minProperties=1, maxProperties=1), [{"a": 1}], [{}, {"a": None}, {"a": 1, "b": 1}]),
    "countsDefault": Case(mapping({"minProperties": 1}, a=INT | {"default": 1}), [{}], []),
    "multiple": Case(INT | {"multipleOf": 8}, [0, 16], [12]),
    "multipleOfPart": Case({"type": "number", "multipleOf": 0.1}, [0.3, 2.5], [0.35]),
    "listEnum": Case(listing(INT, enum=[[1, 2]]), [[1, 2]], [[2, 1]]),
    "nullable": Case(mapping({"required": ["a"]}, a=listing(INT) | {"nullable": True}), [{"a": None}], [{}]),
    "nullItems": Case(listing(INT | {"nullable": True}), [[None, 1]], [["a"]]),
    "defaultItems": Case(set_of(INT | {"default": 1}), [[None, 2]], [[None, 1]]),
    "embedded": Case(
        EMBEDDED,
        [MAP, MAP | {"metadata": {"name": "Any Name"}, "data": 1}],
        [
            {"kind": "ConfigMap"},
            MAP | {"kind": ""},
            MAP | {"apiVersion": "a/b/c"},
            MAP | {"metadata": {"name": "a/b"}},
            MAP | {"metadata": {"labels": {"a": "not valid"}}},
            MAP | {"metadata": {"lables": {}}},
        ],
    ),
    "date": formatted("date", ["2028-02-29"], ["2030-02-29", "20300101", ""]),
    "dateTime": formatted(
        "date-time",
        ["2030-01-31T12:00:00Z", "2030-01-31t12:00:00.5+01:00"],
        ["2030-01-31", "2030-01-31 12:00:00Z", "2030-01-31T24:00:00Z", "2030-01-31T12:00:00"],
    ),
    "duration": formatted("duration", ["0", "1h30m", "1.5s", "3 days", "2w", "-1s"], ["", "10", "soon", "1y"]),
    "ipv4": formatted("ipv4", ["10.0.0.1", "010.0.0.1", "::ffff:1.2.3.4"], ["10.0.0", "10.0.0.256", "::1"]),
    "ipv6": formatted("ipv6", ["::1", "2001:0DB8::1"], ["1.2.3.4", "fe80::1%eth0", ":::"]),
    "cidr": formatted("cidr", ["10.0.0.1/8", "::/0"], ["10.0.0.0", "10.0.0.0/33"]),
    "hostname": formatted(
        "hostname", ["a", "A-b.example.com", "bücher.de"], ["", "my-host", "a_b", "-a", "a..b", "a" * 64]
    ),
    "uri": formatted(
        "uri",
        ["https://a:1/b?c#d", "/a b", "s3://a", "urn:a:b", "//a b", "a:/b c"],
        ["", "a/b", "http://a b", "http://a:b/", "/%zz"],
    ),
    "email": formatted("email", ["a@b", "A <a@example.com>"], ["a", "@b", "a@"]),
    "uuid": formatted("uuid", [UUID, UUID.upper().replace("-", "")], [UUID[1:]]),
    "uuid4": formatted("uuid4", [UUID], [UUID.replace("-4", "-1")]),
    "mac": formatted("mac", ["00:1a:2B:3c:4d:5e", "0000.5e00.5301"], ["00:1a:2b:3c:4d", "00:1a-2b:3c:4d:5e"]),
    "colour": formatted("hexcolor", ["#fff", "ff8800"], ["#ff88"]),
    "rgb": formatted("rgbcolor", ["rgb(0, 10,255)"], ["rgb(0,0,256)"]),
    "isbn": formatted("isbn", ["0-306-40615-2", "9780306406157"], ["0306406153", "9780306406158"]),
    "card": formatted("creditcard", ["4111 1111 1111 1111"], ["4111 1111 1111 1112"]),
    "base64": formatted("byte", ["YQ=="], ["", "YQ", "YQ==\n"]),
    "otherFormat": formatted("colour", ["anything"], []),
    "defaults": rule(mapping(a=INT, b=INT | {"default": 3}), "self.a <= self.b", [{"a": 3}], [{"a": 4}, {}]),
    "deepDefaults": rule(
        mapping(a=INT, b=mapping({"default": {}}, c=INT | {"default": 3})), "self.a < self.b.c", [{"a": 2}], [{"a": 3}]
    ),
    "nullIsAbsent": rule(mapping(a=INT | {"nullable": True}), "!has(self.a)", [{"a": None}], [{"a": 0}]),
    "escapes": rule(
        mapping(**{"a-b": INT, "c.d/e": INT, "f__g": INT, "namespace": INT}),
        "self.a__dash__b + self.c__dot__d__slash__e + self.f__underscores__g == self.__namespace__",
        [{"a-b": 1, "c.d/e": 1, "f__g": 1, "namespace": 3}],
        [{"a-b": 1, "c.d/e": 1, "f__g": 1, "namespace": 4}],
    ),
    "mapKeys": rule(map_of(INT), "'a-b' in self && size(self) == 1", [{"a-b": 1}], [{"a": 1}]),
    "intOrText": rule(INT_OR_TEXT, "self > 0 || self in ['auto']", [1, "auto"], [0, "1"]),
    "typeOf": rule(INT_OR_TEXT, "type(self) == int ? self < 5 : self == '5%'", [4, "5%"], [5, "4"]),
    "number": rule({"type": "number"}, "self / 2.0 == 0.5", [1, 1.0], [2]),
    "division": rule(INT, "6 / self == 3", [2], [0, 3]),
    "index": rule(listing(INT), "self[1] == 1", [[0, 1]], [[1]]),
    "conversion": rule(TEXT, "int(self) > 1", ["2"], ["1", "two"]),
    "characters": rule(TEXT, "size(self) == 2", ["éé", "a\0"], ["é"]),
    "durations": rule(TEXT | {"format": "duration"}, "self <= duration('24h')", ["90m", "1 day"], ["25h", "2d"]),
    "times": rule(
        mapping(a=TEXT | {"format": "date"}, b=TEXT | {"format": "date-time"}),
        "self.a < self.b // strictly",
        [{"a": "2030-01-01", "b": "2030-01-01T00:00:01Z"}],
        [{"a": "2030-01-01", "b": "2030-01-01T00:30:00+01:00"}],
    ),
    "bytes": rule(TEXT | {"format": "byte"}, "size(self) == 2", ["AAA="], ["AAAA"]),
    "setsAreEqual": rule(
        mapping(a=set_of(INT), b=set_of(INT)), "self.a == self.b", [{"a": [1, 2], "b": [2, 1]}], [{"a": [1], "b": [2]}]
    ),
    "transition": rule(INT, "self > oldSelf", [1], []),
    "onlyQuoted": rule(TEXT, "self != 'oldSelf' && self != '.indexOf('", ["a"], ["oldSelf", ".indexOf("]),
    "optional": rule(PAIR, "self.?a.orValue(1) == 1", [{}, {"a": 1}], [{"a": 2}]),
    "twoVariables": rule(map_of(INT), "self.all(key, value, size(key) == value)", [{"ab": 2}], [{"ab": 1}]),
    "sorted": rule(listing(INT), "self.isSorted() && self.sum() < 9", [[], [1, 1, 2]], [[2, 1], [4, 5]]),
    "extremes": rule(listing(INT), "self.max() - self.min() == 1", [[2, 1]], [[], [1, 3]]),
    "places": rule(listing(TEXT), "self.indexOf('a') == self.lastIndexOf('a')", [["a"], []], [["a", "a"]]),
    "textPlaces": rule(TEXT, "self.indexOf('a', 1) == self.lastIndexOf('a')", ["aba"], ["aaa"]),
    "sets": rule(listing(INT), "sets.contains([1, 2], self)", [[2]], [[3]]),
    "strings": rule(TEXT, "self.trim().lowerAscii().split('/') == ['a', 'b']", [" A/b"], ["a/c"]),
    "find": rule(TEXT, "self.find('[0-9]+') == '12' && self.findAll('[a-z]').size() == 2", ["a12b3"], ["a1b", "12"]),
    "url": rule(
        TEXT,
        "url(self).getScheme() == 'https' && url(self).getHostname() == '::1' && url(self).getPort() == '8'",
        ["https://u@[::1]:8/a"],
        ["https://[::1]/", "nothing"],
    ),
    "urlParts": rule(
        TEXT,
        "isURL(self) && url(self).getEscapedPath() == '/a%20b' && url(self).getQuery() == {'k': ['1', '']}",
        ["/a b?k=1&k"],
        ["/a b?k=1", "a"],
    ),
    "ip": rule(TEXT, "isIP(self)", ["1.2.3.4", "::1"], ["01.2.3.4", "::ffff:1.2.3.4", "fe80::1%a", "1"]),
    "ipKinds": rule(TEXT, "ip(self).family() == 4 && ip(self).isGlobalUnicast()", ["10.0.0.1"], ["127.0.0.1", "x"]),
    "canonical": rule(TEXT, "ip.isCanonical(self) && string(ip(self)) == self", ["2001:db8::a"], ["2001:DB8::a"]),
    "ranges": rule(
        TEXT,
        "isCIDR(self) && cidr('10.0.0.0/8').containsCIDR(self) && cidr(self) == cidr(self).masked()",
        ["10.1.0.0/16"],
        ["10.1.0.1/16", "10.0.0.0/7", "::/64", "10.0.0.0"],
    ),
    "holdsIp": rule(TEXT, "cidr(self).containsIP(ip('10.0.0.1'))", ["10.0.0.0/30"], ["10.0.0.4/30", "::/0"]),
    "quantity": rule(TEXT, "quantity(self).isLessThan(quantity('1Gi'))", ["1G", "500m"], ["1024Mi", "1GB"]),
    "sums": rule(TEXT, "quantity(self).add(1).sub(quantity('500m')) == quantity('1')", ["0.5"], ["1"]),
    "whole": rule(TEXT, "isQuantity(self) && quantity(self).asInteger() == 2000", ["2k"], ["500m", "x"]),
    "integers": rule(
        TEXT,
        "quantity(self).isInteger()",
        ["1", "1.5k", "007", "9E9", "1Gi", "99Ti", "1.50k", "0"],
        ["1000m", "1.0", "1.5Gi", "1Pi", "100Ti", "10e-1", "1.0000k", "0m", "1000000000000000000"],
    ),
    "integerSums": rule(TEXT, "quantity(self).add(quantity('1')).asInteger() == 3", ["2"], ["2000m", "1"]),
    "goDurations": rule(
        TEXT, "duration(self) < duration('1s')", ["500µs", "5μs", "0", ".5s"], ["1d", "-inf", "1", "2s"]
    ),
    "sameDuration": rule(TEXT | {"format": "duration"}, "duration(self) == duration('90s')", ["1m30s"], ["1m"]),
    "milliseconds": rule(TEXT, "duration(self).getMilliseconds() == 1500", ["1500ms", "1.5009s"], ["500ms", "2.5s"]),
    "clock": rule(
        TEXT, "timestamp(self).getMilliseconds() == 500", ["2030-01-01T00:00:01.5Z"], ["2030-01-01T00:00:01Z"]
    ),
    "durationParts": rule(
        TEXT, "duration(self).getSeconds() == 90 && duration(self).getMinutes() == 1", ["90s"], ["30s"]
    ),
    "durationText": rule(TEXT, "string(duration(self)) == '90.5s'", ["1m30.5s"], ["90s"]),
    "onCreation": Case(
        TEXT | {"x-kubernetes-validations": [{"rule": "oldSelf.orValue('a') == self", "optionalOldSelf": True}]},
        ["a"],
        ["b"],
    ),
    "noDigits": rule(TEXT, "quantity(self) == quantity('0')", ["m", "+", "."], ["1", ""]),
    "mended": rule(TEXT, "semver(self, true) == semver('1.0.0')", ["v1", "1.0", "01.0.0"], ["1.1", "1.0.0.0"]),
    "emptyMatches": rule(TEXT, "self.findAll('b*') == ['', 'b', '']", ["abc"], ["ab", "abbc"]),
    "longest": rule(TEXT, "duration(self) != duration('1s')", ["2000000h"], ["3000000h", "-3000000h"]),
    "versionParts": rule(TEXT, "semver(self).minor() == 2 && semver(self).patch() == 3", ["1.2.3"], ["1.3.3", "1.2.2"]),
    "named": rule(TEXT, "!format.dns1123Label().validate(self).hasValue()", ["a-b"], ["a.b", "a-"]),
    "byName": rule(TEXT, "!format.named('dns1035LabelPrefix').value().validate(self).hasValue()", ["a-"], ["1a", "A"]),
    "semver": rule(
        TEXT,
        "isSemver(self) && semver(self).isGreaterThan(semver('1.2.0-rc.2')) && semver(self).major() == 1",
        ["1.2.0", "1.2.0-rc.10", "1.10.0+a"],
        ["1.2.0-rc.1", "v1.3.0", "2.0.0"],
    ),
}
