<ReactiveSequence>
  <IsPathClear/>
  <Drive goal="dock"/>
</ReactiveSequence>
