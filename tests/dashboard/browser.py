"""Headless browsers that reach nothing but this machine."""

import os
import shutil

from programs import PATIENCE
from selenium import webdriver
from selenium.webdriver.chrome.service import Service as ChromeService
from selenium.webdriver.firefox.service import Service as FirefoxService

PHONE = {"width": 390, "height": 844}


def open_chromium(downloads, phone=False):
    options = webdriver.ChromeOptions()
    for flag in ("--headless=new", "--disable-dev-shm-usage", "--disable-gpu",
                 "--disable-background-networking", "--no-proxy-server",
                 "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                 "--window-size=1400,1000"):
        options.add_argument(flag)
    if os.geteuid() == 0:  # It does not start as root otherwise.
        options.add_argument("--no-sandbox")
    options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
    if phone:
        options.add_experimental_option("mobileEmulation", {"deviceMetrics": PHONE})
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    browser = webdriver.Chrome(service=ChromeService("/usr/bin/chromedriver"), options=options)
    browser.set_page_load_timeout(PATIENCE)
    return browser


def has_firefox():
    return shutil.which("firefox-esr") and shutil.which("geckodriver")


def open_firefox(downloads):
    options = webdriver.FirefoxOptions()
    options.binary_location = shutil.which("firefox-esr")
    for flag in ("--headless", "--width=1400", "--height=1000"):
        options.add_argument(flag)
    for name, value in {"browser.download.folderList": 2, "browser.download.dir": str(downloads),
                        "browser.download.alwaysOpenPanel": False, "network.proxy.type": 0,
                        "network.dns.disabled": True}.items():
        options.set_preference(name, value)
    service = FirefoxService(shutil.which("geckodriver"), log_path=os.devnull)
    browser = webdriver.Firefox(service=service, options=options)
    browser.set_page_load_timeout(PATIENCE)
    return browser
