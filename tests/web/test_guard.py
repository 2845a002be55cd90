"""Who is served, by a real server."""

import httpx2
import pytest

pytestmark = pytest.mark.slow


def ask(url, method="GET", **headers):
    return httpx2.request(method, url, headers=headers, trust_env=False)


def test_nothing_is_served_without_the_token(server):
    origin, token, _ = server.address.rsplit("/", 2)
    assert origin.startswith("http://127.0.0.1:")
    for path in ("", "static/page.css", f"{token[:-1]}/", f"{token}x/", "é/", f"?token={token}"):
        refused = ask(f"{origin}/{path}")
        assert refused.status_code == 403
        assert token not in refused.text
    served = ask(server.address)
    assert served.status_code == 200
    assert "set-cookie" not in served.headers
    assert served.headers["content-security-policy"].startswith("default-src 'none'")
    assert served.headers["cache-control"] == "no-store"


def test_other_hosts_and_cross_site_posts_are_refused(server):
    origin, form = server.address.rsplit("/", 2)[0], f"{server.address}work/none"
    assert ask(server.address, Host="example.test").status_code == 403
    assert ask(form, "POST", Origin=origin).status_code == 303
    for other in ("http://example.test", "http://127.0.0.1:1", "null"):
        assert ask(form, "POST", Origin=other).status_code == 403
    assert ask(form, "POST", **{"Sec-Fetch-Site": "same-site"}).status_code == 403


def test_a_missing_page_says_so(page, accessible):
    assert page.goto("nowhere").status == 404
    accessible(page, "missing")
