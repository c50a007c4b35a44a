"""What an operator does from the console."""

import http.server
import json
import threading

from page import FOREVER, PageTest, Robots
from programs import eventually
from serving import TOKENS

IN_LIFT = '<Reserve resource="lift" keep="true"><Drive/></Reserve>'


class ActingTest(PageTest):
    def open(self, label, touched, place="#actions"):
        self.click(f"{place} button", label)
        self.see_all("#touched li", touched)

    def commands(self):
        return [(event.tree_id, event.method, event.actor, event.reason)
                for event in self.controller.list_events(selector="*").events if event.method]

    def test_a_site_is_paused_and_resumed_under_the_tokens_name(self):
        self.serve(*self.token_flags(), "--http-actions", token=TOKENS["controller"])
        robots = Robots(self)
        for tree, site in zip("abc", ["north", "north", "south"]):
            self.begin(tree, site=site)
        robots.see_moving(*"abc")
        robots.slow.add("b")
        self.visit(selector="site=north")
        self.sign_in("controller")
        self.open("Pause", ["a", "b"])
        self.see("#warning", "site=north that is loaded later")
        self.assertEqual(self.controller.list_holds(), [])
        self.confirm("not confirmed, and may still be moving", reason="spill")
        self.see_all("#unconfirmed li", ["b"])
        robots.braked.set()
        self.see("#outcome", "Done for 2 trees, and every robot has confirmed")
        robots.see_moving("c")

        self.visit(tree="a")
        self.open("Resume", ["a", "b"], "#why li")
        self.see("#warning", "also frees 1 other tree")
        self.confirm(reason="mopped")
        robots.see_moving(*"abc")
        self.assertCountEqual(self.commands(), [
            (tree, method, "controller", reason) for tree in "ab"
            for method, reason in [("Pause", "spill"), ("Resume", "mopped")]])
        self.visit(view="history", kind="commands")
        self.see("#history tr", " a Resume .*mopped.* controller")

    def test_only_the_trees_that_the_filters_leave_are_touched(self):
        self.serve_to_act()
        for tree in ("cart-1", "cart-2", "crane"):
            self.begin(tree, FOREVER)
        self.visit(search="cart", selector="si")
        self.see("#hint", "not applied")
        self.assertFalse(self.find("#actions .danger").is_enabled())
        self.visit(search="cart")
        self.open("Pause", ["cart-1", "cart-2"])
        self.confirm(reason="drill")
        self.visit(view="pauses")
        self.see("#holds tr", "drill cart-. cart-.")
        self.visit(state="active")
        self.open("Halt", ["crane"])
        self.controller.load_tree("late", FOREVER)
        self.controller.run("late")
        self.confirm()
        self.visit(search="cart-2")
        self.open("Resume", ["cart-2"])
        self.confirm()
        self.visit()
        self.see_all("#trees td:nth-child(-n + 2)", ["cart-1", "■ Held", "cart-2", "► Active",
                                                     "crane", "○ Ready", "late", "► Active"])

    def test_decisions_are_resolved_together_and_a_halt_is_vouched_for_alone(self):
        self.serve_to_act()
        robots = Robots(self)
        for tree in "abc":
            self.begin(tree, "<Lift/>")
        robots.see_moving(*"abc")
        robots.slow.add("c")
        self.controller.pause("fire", selector="*", wait=0)
        self.controller.resume("fire")
        self.visit()
        self.see("#reasons a", "Needs a decision 2")
        self.open("Resolve", ["a Lift", "b Lift"])
        self.click("[value=SUCCEEDED]")
        self.confirm()
        self.see("#trees tr", "^b ○ Ready ✓ Succeeded")

        self.visit(tree="c")
        self.open("Resolve", ["c Lift"], "#why li")
        self.click("[value=FAILED]")
        self.click("#confirm")
        self.see_all("#vouch", ["I have checked that the robot is still"])
        self.click("#vouch input")
        self.confirm()
        self.see("#why", "✕ Failed")

    def test_a_kept_resource_is_released_to_its_waiter(self):
        self.serve_to_act()
        robots = Robots(self)
        self.begin("a", IN_LIFT)
        self.begin("b", IN_LIFT)
        robots.see_moving("a")
        self.controller.halt("a")
        self.visit(view="resources")
        self.see("#resources tr", r"^lift 1 of 1 a for \d+ s ■ Kept Release… b for")
        self.open("Release", ["a lift"], "#resources")
        self.click("#vouch input")
        self.confirm()
        robots.see_moving("b")
        self.see("#resources tr", r"^lift 1 of 1 b for \d+ s$")

    def test_queued_orders_are_cancelled_and_the_run_goes_on(self):
        self.serve_to_act()
        self.begin("r", FOREVER)
        for run_id, priority in [("second", 0), ("third", 0), ("urgent", 5)]:
            self.controller.run("r", run_id, if_busy="QUEUE", priority=priority)
        self.visit(view="queues")
        self.see("#queues tr", "^r ► Active first 1. urgent priority 5, .* 2. second .* 3. third")
        self.open("Cancel", ["r urgent"], "#queues")
        self.confirm(reason="withdrawn")
        self.visit(tree="r", panel="runs")
        self.see("#runs tr", "^urgent .*withdrawn.* » Cancelled$")
        self.open("Cancel queued", ["r third", "r second"])
        self.confirm()
        tree = self.controller.get_tree("r")
        self.assertEqual((tree.state, tree.run_id, tree.queued_run_ids), (tree.ACTIVE, "first", []))

    def test_a_value_is_set_as_it_was_typed_or_not_at_all(self):
        self.serve_to_act()
        self.controller.load_tree("r", FOREVER)
        self.visit(tree="r")
        self.open("Set value", ["r"])
        self.type("dialog [name=key]", "goal")
        self.type("dialog [name=value]", "dock 4")
        self.click("#confirm")
        self.see("#mistake", "dock 4 is not JSON")
        self.find("dialog [name=value]").clear()
        self.type("dialog [name=value]", "9007199254740993")
        self.click("#confirm")
        self.see("#mistake", "too large to keep exactly")
        self.find("dialog [name=value]").clear()
        self.confirm(value='{"x": [1, "2"]}', ttl="600")
        self.see("#values tr", r'^goal .* min left, .* {"x":\[1,"2"\]}')
        self.assertEqual(self.commands(), [("r", "SetBlackboard", "", "set in the console")])

        self.open("Set value", ["r"])
        self.controller.unload_tree("r")
        self.confirm("^1 call failed: r: ", key="goal", value="1")

    def test_a_viewer_and_a_server_without_the_flag_get_no_buttons(self):
        for role, flags in [("viewer", ["--http-actions"]), ("controller", [])]:
            self.serve(*self.token_flags(), *flags, token=TOKENS["controller"])
            self.controller.pause("fire", selector="*")
            self.controller.load_tree("r", FOREVER)
            self.visit(tree="r", node=0)
            self.sign_in(role)
            self.see_all("#read-only, #who, #why h1", ["Read-only", role, "r"])
            self.assertEqual(self.texts("#why button, #node button"), ["✕"])

    def test_a_page_of_another_site_cannot_act_on_a_server_with_no_tokens(self):
        class Blank(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n<body>")

        self.serve_to_act()
        other = self.enterContext(http.server.ThreadingHTTPServer(("127.0.0.1", 0), Blank))
        threading.Thread(target=other.serve_forever, args=[0.05]).start()
        self.addCleanup(other.shutdown)
        send = """
            const [url, body, done] = arguments, headers = {'Grove-Console': '1'};
            Promise.allSettled([{headers}, {headers, mode: 'no-cors'}]
                .map(options => fetch(url, {method: 'POST', body, ...options})))
                .then(() => done())"""
        request = f"{self.url}/internal/act/Pause", json.dumps({"holdId": "x", "selector": "*"})
        self.browser.get(f"http://127.0.0.1:{other.server_port}/")
        self.browser.execute_async_script(send, *request)
        self.assertEqual(self.controller.list_holds(), [])
        self.browser.get("about:blank")
        self.assertRegex(str(self.browser.get_log("browser")), "CORS")
        self.visit()
        self.browser.execute_async_script(send, *request)
        eventually(self.controller.list_holds)
